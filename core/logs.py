"""Logs as one JSON object a line."""

import json
import logging
from datetime import UTC, datetime
from typing import Any


def json_line(moment: float, level: str, message: str, **fields: Any) -> str:
    time = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": time, "level": level, "message": message, **fields})


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"logger": record.name}
        if request_id := getattr(record, "request_id", None):
            fields["request_id"] = request_id
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        return json_line(record.created, record.levelname.lower(), record.getMessage(), **fields)


def log_as_json() -> None:
    """To stderr: Likewise's own news, and its libraries' warnings. Does nothing if logging is already set up."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("likewise").setLevel(logging.INFO)
