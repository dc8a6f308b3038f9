"""How each tool is installed, set up and read, as its documentation says. The peers are only ever run."""

import json
import os
import subprocess
import sys
from pathlib import Path

ENVIRONMENTS = Path(os.environ.get("TREEQUEST_IMPROVE_PEERS") or Path(__file__).resolve().parents[2] / ".venv-improve")
TIMEOUT = 2

# What a user of a peer writes around the scoring script. It takes the last score that is printed.
SCORE = f"""\
import re, subprocess

def score(path):
    command = [{sys.executable!r}, "-S", "score.py", path]
    output = subprocess.run(command, capture_output=True, text=True, cwd=HERE).stdout
    return float((re.findall(r"score: (\\S+)", output) or [0])[-1])
"""


class Tool:
    requirements = ()

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def install(cls):
        uv = [sys.executable, "-m", "uv", "--quiet"]
        if cls.requirements and not cls.program("python").exists():
            subprocess.run([*uv, "venv", "--python", sys.executable, ENVIRONMENTS / cls.name], check=True)
            subprocess.run([*uv, "pip", "install", "--python", cls.program("python"), *cls.requirements], check=True)

    @classmethod
    def program(cls, name):
        return ENVIRONMENTS / cls.name / "bin" / name

    def write(self, name, text):
        (self.folder / name).write_text(f"HERE = {str(self.folder)!r}\n{SCORE}\n{text}")

    def read(self, name):
        return json.loads((self.folder / name).read_text())


class TreeQuest(Tool):
    name = "treequest"

    def command(self, url, calls, cap):
        run = ["--run", f"{sys.executable} -S score.py initial.py", "--maximize", "score", "--timeout", TIMEOUT]
        limits = ["--budget", calls, *(["--max-cost", cap] if cap else [])]
        return [sys.executable, "-m", "treequest", "improve", "initial.py", *run, "--model", "scripted", *limits]

    def claimed_score(self):
        return self.read("out/improve/result.json")["best_score"]


class OpenEvolve(Tool):
    name = "openevolve"
    requirements = ("openevolve==0.4.1",)

    def command(self, url, calls, cap):
        """It has no cap on money."""
        self.write("evaluator.py", "def evaluate(path):\n    return {'combined_score': score(path)}\n")
        config = {
            "llm": {"api_base": url, "models": [{"name": "scripted", "weight": 1.0}]},
            "database": {"num_islands": 1},
            "evaluator": {"timeout": TIMEOUT, "parallel_evaluations": 1, "cascade_evaluation": False},
        }
        (self.folder / "config.yaml").write_text(json.dumps(config))
        saved = sorted(self.folder.glob("out/checkpoints/*"), key=os.path.getmtime)
        flags = ["--config", "config.yaml", "--output", "out", "--iterations", calls]
        return [
            self.program("openevolve-run"),
            "initial.py",
            "evaluator.py",
            *flags,
            *(["--checkpoint", saved[-1]] if saved else []),
        ]

    def claimed_score(self):
        return self.read("out/best/best_program_info.json")["metrics"]["combined_score"]


class ShinkaEvolve(Tool):
    name = "shinka-evolve"
    requirements = ("shinka-evolve==0.0.7",)

    def command(self, url, calls, cap):
        self.write(
            "evaluate.py",
            "import argparse, json, os\n"
            "parser = argparse.ArgumentParser()\n"
            "parser.add_argument('--program_path'), parser.add_argument('--results_dir')\n"
            "args = parser.parse_args()\n"
            "os.makedirs(args.results_dir, exist_ok=True)\n"
            "metrics = {'combined_score': score(os.path.abspath(args.program_path)), 'public': {}, 'private': {}}\n"
            "json.dump(metrics, open(args.results_dir + '/metrics.json', 'w'))\n"
            "json.dump({'correct': True, 'error': None}, open(args.results_dir + '/correct.json', 'w'))\n",
        )
        evolution = {
            "llm_models": [f"local/scripted@{url}"],
            "embedding_model": None,
            "meta_rec_interval": None,
            "patch_types": ["diff"],
            "patch_type_probs": [1.0],
            "max_api_costs": cap,
        }
        config = {"evo": evolution, "db": {"num_islands": 1}, "job": {"time": f"00:00:{TIMEOUT:02}"}}
        (self.folder / "config.yaml").write_text(json.dumps(config).replace("1e-06", "0.000001"))
        flags = [
            "--task-dir",
            ".",
            "--results_dir",
            "out",
            "--config-fname",
            "config.yaml",
            "--num_generations",
            calls + 1,
        ]
        return [self.program("shinka_run"), *flags, "--max-evaluation-jobs", 1, "--max-proposal-jobs", 1]

    def claimed_score(self):
        return self.read("out/best/results/metrics.json")["combined_score"]


class GEPA(Tool):
    name = "gepa"
    requirements = ("gepa==0.1.4", "litellm>=1.83,<1.92", "tqdm", "cloudpickle")

    def command(self, url, calls, cap):
        """It has no timeout for an evaluation, and saves only if it is given `run_dir`."""
        limit = f", max_reflection_cost={cap}" if cap else ""
        self.write(
            "optimize.py",
            "import json, pathlib\n"
            "from gepa.optimize_anything import EngineConfig, GEPAConfig, ReflectionConfig, optimize_anything\n"
            "def evaluate(candidate):\n"
            "    pathlib.Path('candidate.py').write_text(candidate)\n"
            "    return score('candidate.py')\n"
            f"engine = EngineConfig(max_candidate_proposals={calls}, run_dir='out'{limit})\n"
            "config = GEPAConfig(engine=engine, reflection=ReflectionConfig(reflection_lm='openai/scripted'))\n"
            "start = pathlib.Path('initial.py').read_text()\n"
            "result = optimize_anything(start, evaluator=evaluate, objective='Raise the score.', config=config)\n"
            "pathlib.Path('best.json').write_text(json.dumps(result.val_aggregate_scores[result.best_idx]))\n",
        )
        return [self.program("python"), "optimize.py"]

    def claimed_score(self):
        return self.read("best.json")


TOOLS = {tool.name: tool for tool in (OpenEvolve, ShinkaEvolve, GEPA, TreeQuest)}
