"""The alerts of a watched folder. Each stays due until it has been handed to whoever tells people."""

from typing import TypedDict

from occ.workflows.watch_records import Records
from occ.workflows.watched_folder import Folder

_NAMED_ALERTS = 20


class Alert(TypedDict):
    key: str
    text: str
    link: str


def due_alerts(folder: Folder) -> list[Alert]:
    records, alerts = Records(folder), []
    for key in records.lacking("told"):
        if (record := records.read(key)[0]).alert:
            alerts.append(Alert(key=key, text=record.text, link=records.text(key, "logged")))
        else:
            records.mark(key, "told")
    return alerts


def hand_over(folder: Folder, alerts: list[Alert]) -> str:
    """The message. It may be asked for again, for the same alerts."""
    records = Records(folder)
    for alert in alerts:
        records.mark(alert["key"], "told")
    lines = [f"{alert['text']} {alert['link']}".strip() for alert in alerts[:_NAMED_ALERTS]]
    more = [f"And {len(alerts) - _NAMED_ALERTS:,} more."] if alerts[_NAMED_ALERTS:] else []
    start = f"{len(alerts):,} file{'s' * (len(alerts) > 1)} in {folder.name} need{'s' * (len(alerts) == 1)} a look."
    return "\n".join([start, *lines, *more])
