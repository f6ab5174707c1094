"""The launchers, with stand-ins for the programs that they call. No real sbatch or gcloud is on their PATH."""

import os
import shlex
import shutil
import signal
import subprocess
import time

import pytest

from tests.conftest import ROOT

TEXT = [
    "--config=configs/traces.py",
    "--config.data.path=my  traces (1).jsonl",
    '--config.model.name=it\'s "$HOME" `touch ran` $(touch ran) ; * \\ & ~ #\nnext',
    "--workdir=gs://bucket/a run",
]
TOOLS = ("bash", "sh", "env", "dirname", "basename", "sed", "cp", "mv", "mkdir", "sleep", "nohup", "flock")
STAND_INS = {
    # It writes its arguments and settings, and with LINGER waits for a SIGTERM and takes a moment to save.
    "audit-jax": r"""
        trap 'sleep 0.2; : >"$LOG/saved"; exit 143' TERM
        echo "$$ $JAX_PLATFORMS $CUDA_VISIBLE_DEVICES" >"$LOG/settings"
        printf '%s\0' "$@" >"$LOG/.$$" && mv "$LOG/.$$" "$LOG/arguments$SLURM_PROCID"
        if [[ $LINGER ]]; then for _ in {1..400}; do sleep 0.05; done; fi
        exit "${STATUS:-0}"
    """,
    "nvidia-smi": 'exit "${NO_GPU:-0}"',
    "sbatch": r"""
        printf '%s\0' "$@" >"$LOG/sbatch"
        while [[ $1 == -* ]]; do shift; done
        cp "$1" "$LOG/spooled" && echo $$ >"$LOG/shell"
        SLURM_JOB_ID=41 SLURM_JOB_NODELIST='node[7-8]' exec "$LOG/spooled" "${@:2}"
    """,
    "srun": r"""
        while [[ $1 == -* ]]; do shift; done
        for ((rank = 0; rank < ${TASKS:=1}; rank++)); do SLURM_NTASKS=$TASKS SLURM_PROCID=$rank "$@" || exit; done
    """,
    "scontrol": r"""
        case $2 in
          hostnames) printf 'node7\nnode8\n' ;;
          job) printf 'JobId=41 JobName=audit-jax\n   JobState=%s Reason=None\n' "${STATE:-RUNNING}" ;;
          *) echo "$*" >"$LOG/.s" && mv "$LOG/.s" "$LOG/scontrol" ;;
        esac
    """,
    # With AGENT an SSH agent runs. It holds another key, and the last one that was added.
    "ssh-add": r"""
        [[ $AGENT ]] || exit 2
        if [[ $1 == -T ]]; then [[ -f $LOG/agent && $(<"$LOG/agent").pub == "$2" ]]; exit; fi
        [[ -f $1 ]] && echo "$1" >>"$LOG/agent"
    """,
    # As the real one does, it makes its key, and for several workers requires that a running agent holds it.
    "gcloud": r"""
        key=$HOME/.ssh/google_compute_engine
        for word; do if [[ $word == --ssh-key-file=* ]]; then key=${word#*=} && key=${key/#\~/$HOME}; fi; done
        mkdir -p "${key%/*}" && : >"$key"
        if [[ $AGENT && $* == *--worker=all* ]] && ! ssh-add -T "$key.pub"; then echo "Not in the agent" >&2; exit 1; fi
        if [[ $4 == scp ]]; then cp "${@:5:3}" "$WORKER"; exit; fi
        command=${*: -1}
        cd "$WORKER" && sh -c "${command#--command=}"
    """,
    "python3": r"""
        printf '%s\0' "$@" >"$LOG/installed"
        mkdir -p audit-jax-env/bin && cp "$(command -v audit-jax)" audit-jax-env/bin
        exit "${INSTALL_STATUS:-0}"
    """,
}
WHEEL = "audit_jax-1-py3-none-any.whl"
OPTIONS = {"gpu": ["--gpus=2,3"], "slurm": ["--comment=a b"], "tpu": ["--tpu=t", f"--wheel=my dist/{WHEEL}"]}


class Machine:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "log"
        for name in ("bin", "log", "worker", "my dist"):
            (folder / name).mkdir()
        (folder / "my dist" / WHEEL).touch()
        shutil.copytree(ROOT / "launch", folder / "a checkout/launch")
        shutil.copy(ROOT / "requirements.txt", folder / "a checkout")
        for tool in TOOLS:
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        for name, script in STAND_INS.items():
            (folder / "bin" / name).write_text(f"#!{shutil.which('bash')}\n{script}\n")
            (folder / "bin" / name).chmod(0o755)

    def start(self, line, **settings):
        places = {"PATH": f"{self.folder}/bin", "LOG": str(self.log), "WORKER": f"{self.folder}/worker"}
        places["HOME"] = f"{self.folder}/my home"
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(line, cwd=self.folder, env=places | settings, text=True, **pipes)

    def launch(self, name, *line, **settings):
        return self.start([f"a checkout/launch/{name}.sh", *(line or [*OPTIONS[name], "--", *TEXT])], **settings)

    def read(self, name):
        """Waits for a stand-in's record."""
        deadline = time.monotonic() + 20
        while not (self.log / name).exists():
            assert time.monotonic() < deadline, f"nothing wrote {name}"
            time.sleep(0.01)
        text = (self.log / name).read_text()
        return text.split("\0")[:-1] if "\0" in text else text.split()

    def signal(self, record, number):
        os.kill(int(self.read(record)[0]), number)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def finish(process, status=0):
    output, errors = process.communicate(timeout=30)
    assert process.returncode == status, errors
    return output + errors


ARRIVALS = [("gpu", "arguments", []), ("slurm", "arguments0", []), ("tpu", "arguments", ["--cluster=tpu"])]


@pytest.mark.parametrize(("name", "record", "added"), ARRIVALS)
def test_arguments_arrive_as_typed(machine, name, record, added):
    finish(machine.launch(name))
    assert machine.read(record) == TEXT + added
    assert not list(machine.folder.rglob("ran"))


@pytest.mark.parametrize(("name", "record", "added"), ARRIVALS)
def test_a_dry_run_does_nothing_and_prints_a_script_that_does_it(machine, name, record, added):
    script = finish(machine.launch(name, *OPTIONS[name], "--", *TEXT, "--dry-run"))
    assert not [*machine.log.iterdir(), *(machine.folder / "worker").iterdir()]
    finish(machine.start(["sh", "-ec", script]))
    assert machine.read(record) == TEXT + added


@pytest.mark.parametrize("name", OPTIONS)
def test_only_a_real_run_needs_the_programs(machine, name):
    for program in STAND_INS:
        (machine.folder / "bin" / program).unlink()
    assert "configs/traces.py" in finish(machine.launch(name, "--dry-run", *OPTIONS[name], "--", *TEXT))
    assert f"launch/{name}.sh [--dry-run]" in finish(machine.launch(name, "--help"))
    assert "is not on the PATH" in finish(machine.launch(name), 2)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("gpu", "--config=c.py", "arguments after --"),
        ("gpu", "--gpu=0 -- --config=c.py", "Unknown option --gpu=0"),
        ("slurm", "--time=5 --", "arguments after --"),
        ("slurm", "--array=0-2 -- --config=c.py --config.seeds=0,1", "Leave out --config.seeds"),
        ("slurm", "-- --config=c.py --cluster=slurm", "Leave out --cluster"),
        ("tpu", "-- --config=c.py --workdir=gs://b", "Give --tpu=NAME"),
        ("tpu", "--tpu=t --wheel=none.whl -- --config=c.py --workdir=gs://b", "make wheel"),
        ("tpu", f"--tpu=t '--wheel=my dist/{WHEEL}' -- --config=c.py --workdir=runs", "--workdir=gs://"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(machine, name, line, message):
    assert message in finish(machine.launch(name, *shlex.split(line)), 2)
    assert not list(machine.log.iterdir())


def test_the_gpu_job_never_falls_back_to_the_cpu(machine):
    assert "finds no GPU" in finish(machine.launch("gpu", NO_GPU="1"), 2)
    assert not list(machine.log.iterdir())
    finish(machine.launch("gpu"))
    assert machine.read("settings")[1:] == ["cuda,cpu", "2,3"]


def test_sigterm_to_the_gpu_job_reaches_the_program(machine):
    job = machine.launch("gpu", LINGER="1")
    machine.read("arguments")
    job.terminate()
    finish(job, 143)
    assert (machine.log / "saved").exists()


def test_slurm_gives_each_task_its_rank_and_the_array_index_as_seed(machine):
    array = {"SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "0"}
    finish(machine.launch("slurm", TASKS="2", SLURM_GPUS_ON_NODE="4", **array))
    for rank in (0, 1):
        added = ["--config.seeds=(0,)", "--coordinator=node7:20041", "--hosts=2", f"--host={rank}"]
        assert machine.read(f"arguments{rank}") == TEXT + added
    assert {"--requeue", "--open-mode=append", "--comment=a b"} <= set(machine.read("sbatch"))
    assert machine.read("settings")[1:] == ["cuda,cpu"]


def test_a_failed_slurm_job_keeps_its_status_and_is_not_requeued(machine):
    finish(machine.launch("slurm", STATUS="2"), 2)
    assert not (machine.log / "scontrol").exists()


def test_a_cancelled_slurm_job_waits_for_the_save_and_is_not_requeued(machine):
    job = machine.launch("slurm", LINGER="1")
    machine.read("arguments0")
    machine.signal("shell", signal.SIGTERM)
    machine.signal("settings", signal.SIGTERM)
    assert job.wait(30) == 143
    assert (machine.log / "saved").exists()
    assert not (machine.log / "scontrol").exists()


def test_a_job_whose_tasks_alone_get_sigterm_saves_and_requeues_itself(machine):
    job = machine.launch("slurm", LINGER="1")
    machine.read("arguments0")
    machine.signal("settings", signal.SIGTERM)
    assert "was pre-empted" in finish(job, 143)
    assert machine.read("scontrol") == ["requeue", "41"] and (machine.log / "saved").exists()


@pytest.mark.parametrize("why", [{"STATE": "CANCELLED"}, {"STATE": "COMPLETING"}, {"SLURM_RESTART_COUNT": "20"}])
def test_stopped_tasks_do_not_requeue_a_job_that_is_cancelled_or_has_restarted_too_often(machine, why):
    finish(machine.launch("slurm", STATUS="143", **why), 143)
    assert not (machine.log / "scontrol").exists()


def test_near_its_time_limit_a_job_requeues_its_own_element_of_the_array(machine):
    job = machine.launch("slurm", LINGER="1", SLURM_ARRAY_JOB_ID="41", SLURM_ARRAY_TASK_ID="3")
    machine.read("arguments0")
    machine.signal("shell", signal.SIGUSR1)
    assert machine.read("scontrol") == ["requeue", "41_3"]
    machine.signal("settings", signal.SIGTERM)
    finish(job, 143)


def test_a_job_does_not_requeue_itself_for_ever(machine):
    job = machine.launch("slurm", LINGER="1", SLURM_RESTART_COUNT="20")
    machine.read("arguments0")
    machine.signal("shell", signal.SIGUSR1)
    assert "Submit it again" in job.stdout.readline()
    machine.signal("settings", signal.SIGTERM)
    finish(job, 143)
    assert not (machine.log / "scontrol").exists()


def test_the_tpu_job_outlives_the_launcher_and_nothing_is_installed_under_it(machine):
    finish(machine.launch("tpu", LINGER="1"))
    machine.read("arguments")
    assert machine.read("installed")[-1] == f"./{WHEEL}[tpu]"
    assert "still running" in finish(machine.launch("tpu"), 2)
    machine.signal("settings", signal.SIGTERM)
    machine.read("saved")


@pytest.mark.parametrize(("option", "key"), [("--zone=z", ".ssh/google_compute_engine"), ("--ssh-key-file=~/k", "k")])
def test_gclouds_key_is_added_once_to_an_agent_that_lacks_it(machine, option, key):
    line = [*OPTIONS["tpu"], option, "--", *TEXT]
    finish(machine.launch("tpu", *line, AGENT="1", INSTALL_STATUS="7"), 7)
    finish(machine.launch("tpu", *line, AGENT="1"))
    assert machine.read("arguments") == [*TEXT, "--cluster=tpu"]
    assert (machine.log / "agent").read_text() == f"{machine.folder}/my home/{key}\n"


def test_the_tpu_job_does_not_start_after_a_failed_install(machine):
    finish(machine.launch("tpu", INSTALL_STATUS="1"), 1)
    assert not (machine.folder / "worker/audit-jax.log").exists()
