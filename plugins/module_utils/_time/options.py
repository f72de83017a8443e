"""The keys of dated entries and rosters, as JSON Schema. The schema of the inventory and the reference follow."""

from __future__ import annotations

from .._features.variable import FLAG, TEXT, Schema, Variable, option

_DATE = "A date such as 2027-01-08, which counts whole, or a time, in the controller's time zone."
_PERIOD = {
    "from": option(TEXT, f"When it begins. By default, at once. {_DATE}"),
    "until": option(TEXT, f"When it ends. {_DATE}"),
}
# The sections of the inventory that a temporary entry can have too.
ENTRY_SECTIONS = ("qos", "accounts", "users", "partitions")

TEMPORARY = Variable(
    name="temporary",
    title="Temporary entries",
    page="dates",
    description="Policy that lies on top of the rest from one date until another.",
    options={
        "id": option({"type": ["string", "integer"]}, "Names the entry, such as by its ticket."),
        "reason": option(TEXT, "Why it is there. Plans show it."),
        **_PERIOD,
        **{name: option({}, f"Like `slurm_policy_{name}`, without `state`.") for name in ENTRY_SECTIONS},
    },
    required=["id", "reason", "until"],
    is_list=True,
)
ALLOCATIONS = Variable(
    name="allocations",
    title="Allocations",
    page="allocations",
    description="Budgets of hours for an account and a period, by name.",
    options={
        "account": option(TEXT, "Whose it is. The accounts below share it."),
        "hours": option(
            {"type": "object", "additionalProperties": {"type": ["number", "string"]}},
            "The hours of each TRES, such as {cpu: 50000, gres/gpu: 2000} or {billing: 80000}.",
        ),
        **_PERIOD,
        "like": option(TEXT, "The QOS whose other limits its jobs have. By default, the account's default QOS."),
        "also_qos": option({"type": "array", "items": TEXT}, "QOS that the account may use beside it, for nothing."),
    },
    required=["account", "hours", "until"],
    is_list=True,
)
DATED_VARIABLES = (TEMPORARY, ALLOCATIONS)

LIKE = option(TEXT, "A QOS whose fields this one gets, beside its own.")
RENAMED_FROM = option(TEXT, "Its earlier name. What Slurm has under that name is renamed.")
USERS_FROM: Schema = {
    "type": "object",
    "description": "A roster, whose logins join the account's users.",
    "required": ["file", "column"],
    "additionalProperties": False,
    "properties": {
        "file": option(TEXT, "A CSV file on the control node."),
        "column": option(TEXT, "The heading of the column with the logins."),
        "may_shrink": option(FLAG, "Accept that it has lost a third of its logins, or more."),
    },
}
