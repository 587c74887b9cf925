"""The cross-validation that follows `laso train`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from laso._cli.options import Commonest, Json
from laso._cli.signatures import Option
from laso._cli.terminal import progress_bar, say, show
from laso._errors import InputError
from laso._plots import check_plot
from laso._training import Job


@dataclass(frozen=True)
class Validation:
    folds: Annotated[
        int | None,
        Option(
            metavar="K",
            help="Cross-validate in K folds, and print a report; 0 for none.  "
            "[default: a summary, on small data with no --dev]",
        ),
    ] = None
    curve: Annotated[
        Path | None, Option(metavar="FILE", help="Draw a learning curve, as .png, .svg or .pdf.")
    ] = None
    confusions: Commonest = 0
    json: Json = False

    def check(self, output: Path) -> None:
        if self.folds == 0 and self._wants_report():
            raise InputError("--curve, --confusions and --json do not go with --folds 0")
        if self.confusions < 0:
            raise InputError(f"--confusions must be at least 0, not {self.confusions}")
        if self.curve is not None:
            check_plot(self.curve, "--curve")
            if self.curve.resolve() == output.resolve():
                raise InputError(f"--curve and --output would both write {output}")

    def prepare(self, job: Job) -> Callable[[], None]:
        """What to run once the model is saved. Folds that cannot be made are refused now."""
        from laso.validation.api import FOLDS, is_quick, models_for, validate
        from laso.validation.folds import Folds

        def summarise() -> None:
            if self.folds is None and job.dev is None and is_quick(job.model, job.corpus.sentences):
                with suppress(InputError), progress_bar("Cross-validating", FOLDS) as advance:
                    found = validate(Folds(job.model, *job.corpus, FOLDS), on_progress=advance)
                    say(f"{found.summary()}; --folds {FOLDS} gives the full report")
                    for line in (*found.notes, *found.advice[:2]):
                        say(line)

        if not self._wants_report():
            return summarise
        folds, curve = Folds(job.model, *job.corpus, self.folds or FOLDS), self.curve is not None

        def report() -> None:
            with progress_bar("Cross-validating", models_for(folds, curve=curve)) as advance:
                found = validate(
                    folds, curve=curve, confusions=self.confusions, on_progress=advance
                )
            show(found, self.json)
            if self.curve is not None:
                found.plot(self.curve)

        return report

    def _wants_report(self) -> bool:
        return bool(self.folds or self.curve or self.confusions or self.json)
