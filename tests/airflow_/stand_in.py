"""Takes the place of `nextterm`, to give the operator each kind of answer. It records every call.

The variable SCRIPTS holds, for each DAG, the file for the calls, and by command its report or its exits.
"""

import json
import os
import sys
from pathlib import Path

first_option = sys.argv.index("--run-id")
command = " ".join(sys.argv[1:first_option]).removeprefix("stage ")
arguments = sys.argv[first_option:]
run_id = arguments[1]
[script] = [script for dag, script in json.loads(os.environ["SCRIPTS"]).items() if dag in run_id]

calls = Path(script["calls"])
attempt = calls.read_text().count(f'"command": "{command}"') if calls.exists() else 0
watched = ("NEXTTERM", "MLFLOW", "AIRFLOW", "EXTRA")
environment = {name: value for name, value in os.environ.items() if name.startswith(watched)}
with calls.open("a") as file:
    print(json.dumps({"command": command, "arguments": arguments, "environment": environment}), file=file)

print(f"connecting to {os.environ.get('NEXTTERM_SOURCE')}", file=sys.stderr)
report = {"run_id": run_id, "mlflow_url": "http://127.0.0.1/run", **script.get(command, {})}
exits = script.get("exits", {}).get(command, [])[attempt:]
if exits:
    print(f"\n{report.get('failure') or script['last_words']}", file=sys.stderr)
if not exits or "failure" in report:
    print(json.dumps(report))
sys.exit(exits[0] if exits else 0)
