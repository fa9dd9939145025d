#!/usr/bin/env python3
"""Runs a facejax command on every worker of a Cloud TPU VM, with this checkout's last commit.

    launch/tpu.py --zone ZONE --create v5litepod-16 v2-alpha-tpuv5-lite NAME \\
        train --config rn_mt --workdir gs://bucket/runs/a --config.data.path=gs://bucket/faces/labels.csv
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# gcloud repeats an SSH command that fails or loses its connection. So the job is detached from SSH, and each
# command is idempotent. A running job holds job.lock, and job.log marks a job that has been started.
INSTALL = (
    "mkdir -p facejax-job && cd facejax-job"
    " && { flock --nonblock job.lock true || { echo 'A job is running on this worker.' >&2; exit 1; }; }"
    " && rm -f job.log job.status && tar -xzf ../facejax-job.tar.gz"
    # The images' own Python is too old, so uv downloads the one in .python-version.
    " && python3 -m pip install --quiet --user uv"
    " && python3 -m uv venv --quiet --clear .venv"
    " && python3 -m uv pip install --quiet --python .venv --constraint requirements.lock --editable '.[tpu]'"
)
START = (
    "cd facejax-job && if [ ! -e job.log ]; then flock 9 && : > job.log; FACEJAX_HOSTS=auto setsid --fork"
    """ sh -c '"$@" & echo $! > job.pid; wait $!; echo $? > job.status; rm job.pid' job"""
    " .venv/bin/facejax {arguments} < /dev/null > job.log 2>&1; fi 9> job.lock"
)
FOLLOW = "cd facejax-job && { flock job.lock true & tail --lines=+1 --follow --pid=$! job.log; wait; }"
CHECK_STATUS = "grep --quiet --line-regexp 0 facejax-job/job.status"
STOP = 'kill "$(cat facejax-job/job.pid)"'


def make_gcloud_command(options: argparse.Namespace, verb: str, *arguments: str) -> list[str]:
    project = [f"--project={options.project}"] if options.project else []
    return ["gcloud", "compute", "tpus", "tpu-vm", verb, *arguments, f"--zone={options.zone}", *project]


def make_ssh_command(options: argparse.Namespace, line: str) -> list[str]:
    return make_gcloud_command(options, "ssh", options.name, "--worker=all", f"--command={line}")


def commands(options: argparse.Namespace, archive: Path) -> list[list[str]]:
    steps = [["git", "-C", str(ROOT), "archive", f"--output={archive}", "HEAD"]]
    if options.create:
        kind, version = options.create
        flags = [f"--accelerator-type={kind}", f"--version={version}", *(["--spot"] if options.spot else [])]
        steps.append(make_gcloud_command(options, "create", options.name, *flags))
    start = START.format(arguments=shlex.join(options.arguments))
    return [
        *steps,
        make_gcloud_command(options, "scp", str(archive), f"{options.name}:", "--worker=all"),
        *(make_ssh_command(options, line) for line in (INSTALL, start, FOLLOW, CHECK_STATUS)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--zone", required=True)
    parser.add_argument("--project", help="by default, gcloud's own")
    parser.add_argument("--create", nargs=2, metavar=("TYPE", "VERSION"), help="make the TPU first")
    parser.add_argument("--spot", action="store_true", help="make it a Spot VM")
    parser.add_argument("--dry-run", action="store_true", help="print the commands, and run none")
    parser.add_argument("name")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="of facejax")
    options = parser.parse_args()
    if not options.arguments or options.arguments[0].startswith("-"):
        parser.error("give this script's options, then the TPU's name, then a command such as train")
    if "--dry-run" in options.arguments:
        parser.error("--dry-run must come before the TPU's name")
    try:
        with tempfile.TemporaryDirectory() as folder:
            for command in commands(options, Path(folder, "facejax-job.tar.gz")):
                print(shlex.join(command), flush=True)
                if not options.dry_run:
                    subprocess.run(command, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Stopped: {error}")
    except KeyboardInterrupt:
        sys.exit(
            "A job that has started keeps running.\n"
            f"Follow it: {shlex.join(make_ssh_command(options, FOLLOW))}\n"
            f"Stop it: {shlex.join(make_ssh_command(options, STOP))}"
        )
    finally:
        delete = shlex.join(make_gcloud_command(options, "delete", options.name))
        print(f"A TPU is billed until you delete it: {delete}", file=sys.stderr)


if __name__ == "__main__":
    main()
