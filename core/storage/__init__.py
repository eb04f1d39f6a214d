"""SQL tables, migrations and the model store."""
