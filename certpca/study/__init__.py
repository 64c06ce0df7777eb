"""Many runs from one TOML file, each in its own process, stored as they end and compared afterwards."""

from certpca.study.plan import Plan, plan_study
from certpca.study.results import Study, open_study
from certpca.study.runner import run_study

__all__ = ["Plan", "Study", "open_study", "plan_study", "run_study"]
