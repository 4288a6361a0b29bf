"""The one table of what a user may set. The checks, stored form, flags and docs/settings.md come from it.

`Settings` stay attributes of a model, and `Options` are those of docs/training.md, which may also be given
for one call. `kinds.py` says which kinds take which settings. `--help` reads this, so it imports no NumPy.
"""

import difflib
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from embeddings._checks import positive_number, real_number
from embeddings._gensim_names import refuse_gensim_3
from embeddings._messages import setting
from embeddings._types import Key, PathLike
from embeddings.errors import SettingError, WrongTypeError
from embeddings.models import setting_types as types
from embeddings.models.setting_types import (
    BOOLEAN,
    SWITCH,
    Freeze,
    Type,
    choice,
    optional,
    positive,
    real,
    whole,
)
from embeddings.training.schedule import Schedule

if TYPE_CHECKING:
    from dask.distributed import Client

UNSAVED_SCHEDULE = "a callable"
MODEL, VOCABULARY, RUN, START, SCORING, CHECKPOINTS, REPLICAS = GROUPS = (
    "the model",
    "the vocabulary",
    "training",
    "pretrained vectors and freezing",
    "validation",
    "checkpoints",
    "reproducible and distributed runs",
)


class Need(NamedTuple):
    """What a setting has no effect without. The shell refuses it then; Python takes it, as gensim does."""

    is_met: Callable[[Mapping[str, Any]], object]  # by the other settings, and "model" for --model
    flags: str


class Setting(NamedTuple):
    default: Any
    type: Type
    group: str | None = None  # in --help and in the manual; None for what neither lists
    help: str = ""  # it serves Python and the shell, so it spells no flag
    has_flag: bool = True
    fixed: bool = False  # in an update: it shapes the tables, or has done its work with the first vocabulary
    stored: bool = False  # of an option, whether it says how the model learns. Settings are always stored
    binds: bool | None = None  # whether a resumed run must have the same; None for whether it is stored
    requires: tuple[str, ...] = ()  # other options, without any of which it is refused
    needs: tuple[Need, ...] = ()


SETTINGS: dict[str, Setting] = {}


class Declared:
    """Each `row` of a subclass joins SETTINGS, and leaves its default. Instances are never changed."""

    def __init_subclass__(cls) -> None:
        for name, each in list(vars(cls).items()):
            if isinstance(each, Setting):
                SETTINGS[name] = each
                setattr(cls, name, each.default)

    def __init__(self, **values: object) -> None:
        vars(self).update(values)

    def replaced(self, **values: object) -> Self:
        return type(self)(**vars(self) | values)


row: Callable[..., Any] = Setting  # so that a row can be annotated with the type of its values


def _model(name: str) -> Need:
    return Need(lambda has: has["model"] == name, f"--model {name}")


TRAINS_WORDS = Need(
    lambda has: has["model"] != "dbow" or has.get("dbow_words"),
    "word vectors, which --model dbow trains only with --dbow-words",
)
_CONCATENATES = Need(lambda has: has.get("dm_concat"), "--dm-concat")
_ADDS_INPUTS = Need(lambda has: not has.get("dm_concat"), "a model without --dm-concat")
_HAS_WIDTH = Need(lambda has: has.get("window", 1) is not None, "a --window that is a number")
_HAS_NOISE = Need(lambda has: has.get("negative") != 0, "--negative above 0")
_RATE_FALLS = Need(lambda has: has.get("schedule") != "constant", "a --schedule that is not constant")
_SCORES = Need(
    lambda has: "validation" in has or has["device"] in ("auto", "cpu"),
    "--validation: training itself runs on the CPU",
)


class Settings(Declared):
    """They are plain attributes that programs edit, so each call takes them anew, checked."""

    # Of every kind.
    vector_size: int = row(
        100, whole(1, 100_000), MODEL, "the number of dimensions in each vector", fixed=True
    )
    comment: str | None = row(None, types.TEXT, MODEL, "a note to store with the model", binds=False)
    min_count: int = row(5, types.ROUNDED_UP, VOCABULARY, "leave out words that occur fewer times than this")
    max_final_vocab: int | None = row(
        None, optional(whole(1)), VOCABULARY, "raise the minimum count until at most this many words are left"
    )
    max_vocab_size: int | None = row(
        None,
        optional(whole(1)),
        VOCABULARY,
        "keep this many of the most frequent words, and limit the memory used to count them",
    )
    max_waiting_words: int | None = row(
        None,
        optional(whole(1)),
        VOCABULARY,
        "remember the counts of up to this many words below the minimum count, so that they can enter the "
        "vocabulary in a later update",
    )
    sorted_vocab: int = row(
        1, SWITCH, VOCABULARY, "sort the vocabulary with the most frequent word first", fixed=True
    )
    epochs: int = row(5, whole(1), RUN, "the number of passes over the corpus")
    alpha: float = row(
        0.025,
        positive("RATE"),
        RUN,
        "the initial learning rate; an update lowers it for well-known words, unless you give it",
    )
    min_alpha: float = row(0.0001, real("RATE", 0), RUN, "the final learning rate", needs=(_RATE_FALLS,))
    seed: int = row(1, types.SEED, RUN, "the random seed")
    workers: int = row(
        None,
        types.WORKERS,
        RUN,
        "the number of threads that read and train (default: one for each usable core)",
        binds=False,
    )
    # The settings that were not given, and that a corpus may choose.
    automatic: list[str] = row((), types.NAMES, fixed=True, binds=False)

    # Of those that learn from windows.
    effort: str | None = row(
        None,
        optional(choice("quick", "full")),
        MODEL,
        "quick or full chooses the settings that you leave out to suit the corpus; None keeps gensim's "
        "defaults",
        fixed=True,
        binds=False,  # what it chose does
    )
    sg: int = row(
        0, SWITCH, MODEL, "0 for CBOW, 1 for skip-gram; Doc2Vec takes dm instead", has_flag=False, fixed=True
    )
    window: int | None = row(
        5,
        optional(whole(0, 2**31 - 1)),
        MODEL,
        "the number of context words on each side; None uses the whole sentence, which suits shopping "
        "baskets",
        needs=(TRAINS_WORDS,),
    )
    shrink_windows: bool = row(
        True,
        BOOLEAN,
        MODEL,
        "draw each window's width at random, from 1 to the full width, so that near words count more",
        needs=(_ADDS_INPUTS, TRAINS_WORDS, _HAS_WIDTH),
    )
    negative: int = row(
        5,
        whole(0, 10_000),
        MODEL,
        "the number of negative samples for each example; 0 leaves only hierarchical softmax; the "
        "positional model chooses its own number",
    )
    ns_exponent: float = row(
        0.75,
        real("POWER", -100, 100),
        MODEL,
        "draw negative samples in proportion to their count raised to this power; 0 draws all words "
        "equally often",
        needs=(_HAS_NOISE,),
    )
    hs: int = row(0, SWITCH, MODEL, "train with hierarchical softmax", fixed=True)
    cbow_mean: int = row(
        1,
        SWITCH,
        MODEL,
        "in CBOW, average the context vectors rather than sum them",
        fixed=True,
        needs=(_model("cbow"),),
    )
    row_rates: bool = row(
        False, BOOLEAN, MODEL, "give rare words a higher learning rate and frequent words a lower one"
    )
    sample: float = row(
        0.001,
        types.SHARE_OR_COUNT,
        RUN,
        "randomly skip occurrences of words that make up more than this share of the corpus; 0 turns this "
        "subsampling off",
    )
    batch_words: int = row(10_000, whole(1), binds=False)  # these two are gensim's, and have no effect
    compute_loss: bool = row(False, BOOLEAN, binds=False)

    # Of one kind.
    dbow_words: int = row(
        0, SWITCH, MODEL, "in DBOW, also train word vectors with skip-gram", needs=(_model("dbow"),)
    )
    dm_concat: int = row(
        0,
        SWITCH,
        MODEL,
        "in DM, concatenate the tag and context vectors rather than average or sum them",
        fixed=True,
        needs=(_model("dm"),),
    )
    dm_tag_count: int = row(
        1,
        whole(1, 1000),
        MODEL,
        "in DM with concatenation, the number of tags that every document has",
        fixed=True,
        needs=(_model("dm"), _CONCATENATES),
    )
    start: float = row(
        None,
        positive("RANGE"),
        MODEL,
        "initialize the input vectors with random values of at most this magnitude (default: chosen "
        "for the corpus)",
        fixed=True,
    )
    temperature: float = row(
        None,
        real("T", 0.03, 10),
        MODEL,
        "a low temperature tells texts apart by their details, and a high one by their topics (default: "
        "chosen for the corpus)",
    )
    ngram_buckets: int = row(
        None,
        whole(1, 2**31 - 1),
        MODEL,
        "the number of hash buckets for character 4-grams (default: chosen for the corpus)",
        fixed=True,
    )

    @classmethod
    def of(cls, model: object, **instead: object) -> Self:
        values = vars(model) | instead
        names = vars(model)["_state"].kind.attributes
        return cls(**{name: check_setting(name, values[name]) for name in names if name in values})


class Arguments(Declared):
    """A constructor's, which the model keeps under another name or on its vectors. Those check them."""

    dm_mean: int = row(
        1,
        SWITCH,
        MODEL,
        "in DM, average the tag and context vectors rather than sum them",
        fixed=True,
        needs=(_model("dm"), _ADDS_INPUTS),
    )
    subwords: bool = row(
        False,
        BOOLEAN,
        MODEL,
        "fit character n-grams to the trained vectors, so that unseen words have vectors",
        has_flag=False,
        fixed=True,
    )
    min_n: int = row(3, types.ANY_INTEGER, MODEL, "the length of the shortest character n-gram", fixed=True)
    max_n: int = row(
        6,
        types.ANY_INTEGER,
        MODEL,
        "the length of the longest character n-gram; 0 turns n-grams off",
        fixed=True,
    )
    bucket: int = row(
        2_000_000, types.ANY_INTEGER, MODEL, "the number of hash buckets for character n-grams", fixed=True
    )


class Options(Declared):
    keep_words: Collection[Key] = row(
        (),
        types.WORDS,
        VOCABULARY,
        "keep these words however rare they are; spell them as they are after tokenizing",
    )

    schedule: str | Callable[[float], float] = row(
        "linear", types.SCHEDULE, RUN, "how the learning rate changes during the run", stored=True
    )
    warmup: float = row(
        0.0,
        real("SHARE", 0, 0.99),
        RUN,
        "the share of the run over which the learning rate rises from zero",
        stored=True,
    )
    label_sample: Mapping[Key, float] | None = row(
        None,
        types.CHANCES,
        RUN,
        "in each epoch, train on a document that has this tag with this probability",
        stored=True,
    )
    pairs: Any = row(
        None,
        types.PAIRS,
        RUN,
        "also train on these pairs of matching texts; a table of them has the columns question and answer",
    )
    reread: bool = row(
        False, BOOLEAN, RUN, "read the corpus again in every epoch, rather than once", stored=True
    )
    progress: bool | None = row(
        None, BOOLEAN, RUN, "show progress, as a bar on a terminal and as log lines elsewhere (default: on)"
    )
    stall_timeout: float | None = row(
        120.0,
        optional(positive("SECONDS")),
        RUN,
        "stop with an error if a worker makes no progress for this many seconds; None turns the check off",
        binds=False,
        stored=True,
    )

    pretrained: Any = row(
        None,
        types.ANY_SOURCE,
        START,
        "initialize the word vectors from this model or vector file",
        needs=(TRAINS_WORDS,),
    )
    freeze: Freeze = row(
        {},
        types.FREEZE,
        START,
        "keep this table of weights, or the pretrained words, unchanged during training",
    )

    validation: Any = row(
        None,
        types.VALIDATION,
        SCORING,
        "score the model during training on a file of analogies, word pairs or held-out text; or give "
        "last-items[@N][+repeats] to hold out each document's last item and score the hit rate",
    )
    validate_every: float | None = row(
        None,
        real("EPOCHS", 0.0001, 1_000_000),
        SCORING,
        "the number of epochs between validation scores, which may be a fraction (default: 1)",
        binds=True,
        requires=("validation",),
    )
    validation_duty: float | None = row(
        None,
        real("SHARE", 0, 1),
        SCORING,
        "skip scores to keep validation within this share of the run's time (default: 0.1)",
        requires=("validation",),
    )
    patience: int | None = row(
        None,
        whole(1),
        SCORING,
        "stop early after this many scores without improvement, and keep the best model",
        binds=True,
        requires=("validation",),
    )
    tolerance: float | None = row(
        None,
        real("GAIN", 0),
        SCORING,
        "an improvement counts only if it is larger than this (default: 0)",
        binds=True,
        requires=("patience",),
    )
    device: str = row(
        "auto",
        types.DEVICE,
        SCORING,
        "the device for scoring: auto, cpu, cuda[:N], mps or torch:cpu; training runs on the CPU",
        needs=(_SCORES,),
    )

    checkpoint: PathLike | None = row(
        None,
        types.FOLDER,
        CHECKPOINTS,
        "write checkpoints to this directory, at intervals and on Ctrl-C or SIGTERM",
    )
    checkpoint_every: float | None = row(
        None,
        positive("SECONDS"),
        CHECKPOINTS,
        "the number of seconds between checkpoints (default: 600)",
        requires=("checkpoint",),
    )
    resume: bool = row(
        False,
        BOOLEAN,
        CHECKPOINTS,
        "resume from the checkpoint, if there is one; the corpus and settings must be the same",
        requires=("checkpoint",),
    )

    reproducible: bool = row(
        False,
        BOOLEAN,
        REPLICAS,
        "give exactly the same vectors whenever the seed and the number of replicas are the same",
        stored=True,
    )
    replicas: int | None = row(
        None,
        whole(1, types.MOST_WORKERS),
        REPLICAS,
        "the number of copies of the model that train separately and are merged, in a reproducible run or "
        "on a cluster (default: one for each worker)",
        stored=True,
        requires=("reproducible", "client"),
    )
    rounds: int | None = row(
        None,
        whole(1),
        REPLICAS,
        "how many times in each epoch the replicas are merged (default: chosen for the run)",
        stored=True,
        requires=("reproducible", "client"),
    )
    client: "Client | None" = row(
        None, types.CLIENT, REPLICAS, "train on this Dask client's cluster", has_flag=False
    )

    def updated(self, given: Mapping[str, Any]) -> Self:
        """None asks for the default, except that it turns the watchdog off."""
        values = {}
        for name, value in given.items():
            if name not in OPTIONS:
                raise _unknown(name)
            is_default = value is None and name != "stall_timeout"
            values[name] = SETTINGS[name].default if is_default else check_setting(name, value)
        if given.get("client", ...) is None and not self.reproducible:  # these go with it
            values = {"replicas": None, "rounds": None} | values
        return self.replaced(**values).checked()

    def to_data(self) -> dict[str, Any]:
        """The stored ones. The rest belong to one process or one run."""
        data = {name: getattr(self, name) for name in OPTIONS if SETTINGS[name].stored}
        if not self.reproducible:  # they were a cluster's
            data |= {"replicas": None, "rounds": None}
        data["schedule"] = UNSAVED_SCHEDULE if callable(self.schedule) else self.schedule
        data["label_sample"] = self.label_sample and [list(pair) for pair in self.label_sample.items()]
        return data

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(**data).replaced(label_sample=data["label_sample"] and dict(data["label_sample"]))

    def checked(self) -> Self:
        in_use = [name for name, value in vars(self).items() if value is not None and value is not False]
        for name in in_use:
            if (required := SETTINGS[name].requires) and not any(each in in_use for each in required):
                useless, wanted = setting(name, ...), setting(required[0], ...)
                raise SettingError(
                    f"{useless} has no use without {wanted}. Give {wanted}, or leave {useless} out."
                )
        if self.reproducible and self.validation_duty is not None:
            raise SettingError(
                f"{setting('validation_duty')} goes by the clock, and with {setting('reproducible', True)} "
                f"nothing may. Space the scores with {setting('validate_every')} instead."
            )
        return self


OPTIONS = [name for name in vars(Options) if name in SETTINGS]


class Call(NamedTuple):
    """What shapes the result of one call of train()."""

    settings: Settings
    options: Options
    schedule: Schedule
    is_rate_given: bool  # for this very call; an update then keeps to it in every row

    @classmethod
    def of(
        cls,
        model: object,
        options: Options,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> Self:
        """The model is left with its settings as checked, and with these `epochs`, as in gensim."""
        vars(model)["_state"].kind.check_options(options)
        settings = Settings.of(model) if epochs is None else Settings.of(model, epochs=epochs)
        first = settings.alpha if alpha is None else positive_number("start_alpha", alpha)
        last = settings.min_alpha if min_alpha is None else real_number("end_alpha", min_alpha, 0)
        schedule = Schedule(first, last, options.schedule, options.warmup)
        vars(model).update(vars(settings))
        return cls(settings, options, schedule, alpha is not None or callable(options.schedule))

    @property
    def local_replicas(self) -> int | None:
        is_local = self.options.reproducible and not self.options.client
        return (self.options.replicas or self.settings.workers) if is_local else None

    def binding_values(self) -> dict[str, Any]:
        """Those that shape the result, and so must be the same when a run is resumed."""
        stored = vars(self.settings) | self.options.to_data()
        values = {name: value for name, value in stored.items() if SETTINGS[name].binds is None}
        return values | {name: getattr(self.options, name) for name in OPTIONS if SETTINGS[name].binds}


def check_setting(name: str, value: object) -> Any:
    """The value as plain data, unless it cannot be used."""
    return SETTINGS[name].type.check(name, value)


def _unknown(name: str) -> WrongTypeError:
    refuse_gensim_3("keyword", name)
    near = difflib.get_close_matches(name, OPTIONS, 1)
    hint = f"Did you mean {near[0]}?" if near else "Check its spelling, or leave it out."
    return WrongTypeError(f"There is no argument {name!r}. {hint}")


class Default:
    """Marks a default in a signature, to tell it from the same number when a caller gives it."""


class DefaultInt(Default, int):
    pass


class DefaultFloat(Default, float):
    pass


ALPHA, ROW_RATES = DefaultFloat(Settings.alpha), DefaultInt(Settings.row_rates)
MIN_COUNT, BUCKET = DefaultInt(Settings.min_count), DefaultInt(Arguments.bucket)
SG, EPOCHS = DefaultInt(Settings.sg), DefaultInt(Settings.epochs)
SAMPLE, NS_EXPONENT = DefaultFloat(Settings.sample), DefaultFloat(Settings.ns_exponent)
# With uniform noise and no thinning, an output's score is a log probability, and so holds popularity.
FOR_RECOMMENDING = {"sg": 1, "ns_exponent": 0, "sample": 0, "epochs": 20, "alpha": 0.025, "row_rates": False}
BY_EFFORT = ("epochs", "alpha", "sample", "min_count", "row_rates", "bucket")  # see effort.py
