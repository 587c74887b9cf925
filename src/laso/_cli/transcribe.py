"""`laso transcribe`."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import laso
from laso._cli.decoding_options import (
    LanguageModel,
    Model,
    Weights,
    load_weights,
    quiet_transformers,
)
from laso._cli.signatures import Argument, Option
from laso._cli.terminal import progress_bar, say
from laso._errors import InputError
from laso._files import (
    check_writable,
    describe,
    is_stdout,
    is_terminal,
    printable,
    read_lines,
    write_text,
)
from laso._guard import note_input
from laso.decoding.defaults import MOST_ROWS
from laso.speech.transcript import FORMATS, format_of

if TYPE_CHECKING:
    from laso import Transcript


def transcribe(
    model: Model,
    files: Annotated[
        list[str], Argument(metavar="AUDIO...", help="Sound files: WAV, FLAC, Ogg, MP3 and others.")
    ],
    phrases: Annotated[
        str | None, Option(metavar="FILE", help="Names and terms that may be said, one a line.")
    ] = None,
    lm: LanguageModel = None,
    weights: Weights = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .txt, .json, .srt or .vtt file to write.")
    ] = None,
    output_dir: Annotated[
        Path | None, Option(help="Write a file for each recording into this folder.")
    ] = None,
    to: Annotated[
        str | None,
        Option(choices=FORMATS, help="What to write.  [default: as --output ends, or txt]"),
    ] = None,
    language: Annotated[
        str | None, Option(help="The language that Whisper hears.  [default: it guesses]")
    ] = None,
    task: Annotated[str | None, Option(help="Whisper's: transcribe, or translate.")] = None,
    prompt: Annotated[str | None, Option(help="Text whose style Whisper follows.")] = None,
    beam: Annotated[
        int | None,
        Option(min=1, max=MOST_ROWS, help="The beam's width.  [default: by model]"),
    ] = None,
    int8: Annotated[bool, Option("--int8", help="Whisper: faster on a CPU, less exact.")] = False,
    device: Annotated[str, Option(help="A PyTorch device, such as cuda.")] = "cpu",
    encoding: Annotated[str, Option(help="The encoding of --phrases.")] = "utf-8",
) -> None:
    """Write down speech, with Whisper or a CTC model."""

    format = to or ("txt" if output is None or is_stdout(output) else format_of(output))
    lines = () if phrases is None else read_lines(phrases, encoding)
    listed = laso.Prefer(*names) if (names := [*filter(str.strip, lines)]) else None
    learned = load_weights(weights)
    ngram = None if lm is None else laso.NGram.load(lm)
    targets = _targets(files, output, output_dir, format)
    load = laso.Transcriber.from_pretrained  # first: it says what to install
    quiet_transformers()
    transcriber = load(
        model,
        language=language,
        task=task,
        prompt=prompt,
        lm=ngram,
        beam=beam,
        int8=int8,
        device=device,
    )
    transcriber.guide_weights = learned
    transcriber.transcribe([], phrases=listed)  # a bad phrase is reported once
    done = 0
    with ExitStack() as stack:
        for file, transcript in _transcripts(transcriber.transcribe, files, phrases=listed):
            if targets:
                transcript.save(targets[file], format)
            else:
                if not done:  # a run with no result leaves an earlier output as it was
                    stream = stack.enter_context(write_text(output))
                text = _shown(transcript, format, file, several=len(files) > 1)
                print(
                    printable(text) if is_terminal(output) else text,
                    end="",
                    file=stream,
                    flush=True,
                )
            done += 1
    if done < len(files):
        raise InputError(f"{len(files) - done:,} of {len(files):,} files failed")


def _targets(
    files: list[str], output: Path | None, folder: Path | None, format: str
) -> dict[str, Path]:
    """Each recording's own output, if it has one. All is checked before the long work."""
    for file in files:
        note_input(file, "resource")
    if folder is None:
        if len(files) > 1 and format in ("srt", "vtt"):
            raise InputError(
                f"subtitles for several recordings need --output-dir and --to {format}"
            )
        if output is not None and not is_stdout(output):
            check_writable(output)
        return {}
    if output is not None:
        raise InputError("give --output or --output-dir, not both")
    targets = {file: folder / f"{Path(file).stem}.{format}" for file in files}
    owners: dict[str, str] = {}
    for file, target in targets.items():
        if (other := owners.setdefault(target.name.casefold(), file)) != file:
            raise InputError(f"{other} and {file} would both be written to {target}")
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets.values():
        check_writable(target)
    return targets


def _transcripts(
    run: Callable[..., "Transcript"], files: list[str], **options: Any
) -> Iterator[tuple[str, "Transcript"]]:
    """Of the files that can be read. The others get a message."""
    for number, file in enumerate(files, 1):
        try:
            with progress_bar(f"Transcribing {number:,} of {len(files):,}", 100) as advance:
                transcript = run(file, progress=lambda share: advance(100 * share), **options)
        except (InputError, OSError) as error:
            if len(files) == 1:
                raise
            say(f"laso: {describe(error)}")
        else:
            yield file, transcript


def _shown(transcript: "Transcript", format: str, file: str, *, several: bool) -> str:
    if format == "json":
        return json.dumps({"file": file} | transcript.as_dict(), ensure_ascii=False) + "\n"
    return f"{file}\t" * several + transcript.formatted(format)
