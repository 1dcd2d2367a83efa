"""Takes the place of `nextterm`, to give the operator each kind of answer. It records every call."""

import json
import os
import sys
from pathlib import Path

stage, arguments = sys.argv[2], sys.argv[3:]
script = json.loads(os.environ["SCRIPT"])
calls = Path(script["calls"])
attempt = calls.read_text().count(f'"stage": "{stage}"') if calls.exists() else 0
watched = ("NEXTTERM", "MLFLOW", "AIRFLOW", "EXTRA")
environment = {name: value for name, value in os.environ.items() if name.startswith(watched)}
with calls.open("a") as file:
    print(json.dumps({"stage": stage, "arguments": arguments, "environment": environment}), file=file)

print(f"connecting to {os.environ.get('NEXTTERM_SOURCE')}", file=sys.stderr)
if statuses := script.get("exits", {}).get(stage, [])[attempt:]:
    print(f"{stage} cannot go on.\nHere is the remedy.", file=sys.stderr)
    sys.exit(statuses[0])
run_id = arguments[arguments.index("--run-id") + 1]
print(json.dumps({"run_id": run_id, "mlflow_url": "http://127.0.0.1/run", **script.get(stage, {})}))
