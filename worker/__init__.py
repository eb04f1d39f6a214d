"""The trainer and the Celery workers."""
