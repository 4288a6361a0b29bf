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
    "the run",
    "the starting point",
    "scoring while training",
    "surviving a kill",
    "replicas",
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
    vector_size: int = row(100, whole(1, 100_000), MODEL, "dimensions", fixed=True)
    comment: str | None = row(None, types.TEXT, MODEL, "a note to store with the model", binds=False)
    min_count: int = row(5, types.ROUNDED_UP, VOCABULARY, "cut rarer words")
    max_final_vocab: int | None = row(
        None, optional(whole(1)), VOCABULARY, "raise the minimum count until this many words are left"
    )
    max_vocab_size: int | None = row(
        None, optional(whole(1)), VOCABULARY, "count in bounded memory, keeping this many words"
    )
    max_waiting_words: int | None = row(
        None, optional(whole(1)), VOCABULARY, "keep the counts of this many rarer words, for updates"
    )
    sorted_vocab: int = row(1, SWITCH, VOCABULARY, "order the words by frequency", fixed=True)
    epochs: int = row(5, whole(1), RUN, "passes over the corpus")
    alpha: float = row(
        0.025,
        positive("RATE"),
        RUN,
        "the first learning rate; unless given, lower for the known words of an update",
    )
    min_alpha: float = row(0.0001, real("RATE", 0), RUN, "the last learning rate", needs=(_RATE_FALLS,))
    seed: int = row(1, types.SEED, RUN, "the seed of all random choices")
    workers: int = row(None, types.WORKERS, RUN, "threads (every usable core)", binds=False)
    # The settings that were not given, and that a corpus may choose.
    automatic: list[str] = row((), types.NAMES, fixed=True, binds=False)

    # Of those that learn from windows.
    effort: str | None = row(
        None,
        optional(choice("quick", "full")),
        MODEL,
        "quick or full, for the corpus to choose the settings that are not given; None keeps gensim's",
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
        "words on each side; None for the whole sentence, as for baskets",
        needs=(TRAINS_WORDS,),
    )
    shrink_windows: bool = row(
        True,
        BOOLEAN,
        MODEL,
        "draw each window's width at random, from 1 up",
        needs=(_ADDS_INPUTS, TRAINS_WORDS, _HAS_WIDTH),
    )
    negative: int = row(
        5, whole(0, 10_000), MODEL, "negative samples for each example; 0 for hierarchical softmax alone"
    )
    ns_exponent: float = row(
        0.75,
        real("POWER", -100, 100),
        MODEL,
        "negative samples are drawn by their count to this power",
        needs=(_HAS_NOISE,),
    )
    hs: int = row(0, SWITCH, MODEL, "hierarchical softmax", fixed=True)
    cbow_mean: int = row(
        1, SWITCH, MODEL, "CBOW: average the context, rather than sum it", fixed=True, needs=(_model("cbow"),)
    )
    row_rates: bool = row(False, BOOLEAN, MODEL, "give each word a rate that falls with its count")
    sample: float = row(
        0.001, types.SHARE_OR_COUNT, RUN, "thin out words more frequent than this share; 0 keeps all"
    )
    batch_words: int = row(10_000, whole(1), binds=False)  # these two are gensim's, and have no effect
    compute_loss: bool = row(False, BOOLEAN, binds=False)

    # Of one kind.
    dbow_words: int = row(0, SWITCH, MODEL, "DBOW: train skip-gram word vectors too", needs=(_model("dbow"),))
    dm_concat: int = row(
        0, SWITCH, MODEL, "DM: concatenate the tags and the context", fixed=True, needs=(_model("dm"),)
    )
    dm_tag_count: int = row(
        1,
        whole(1, 1000),
        MODEL,
        "DM: the tags that every document has, when they are concatenated",
        fixed=True,
        needs=(_model("dm"), _CONCATENATES),
    )
    start: float = row(None, positive("RANGE"), MODEL, "input rows begin within this of zero", fixed=True)
    temperature: float = row(
        None, real("T", 0.03, 10), MODEL, "lower tells texts apart by detail, and higher by topic (chosen)"
    )
    ngram_buckets: int = row(
        None, whole(1, 2**31 - 1), MODEL, "rows that the words' 4-grams are hashed into (chosen)", fixed=True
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
        "DM: average the tags and the context, rather than sum them",
        fixed=True,
        needs=(_model("dm"), _ADDS_INPUTS),
    )
    subwords: bool = row(
        False, BOOLEAN, MODEL, "fit character n-grams to the trained vectors", has_flag=False, fixed=True
    )
    min_n: int = row(3, types.ANY_INTEGER, MODEL, "characters in the shortest n-gram", fixed=True)
    max_n: int = row(
        6, types.ANY_INTEGER, MODEL, "characters in the longest n-gram; 0 for no n-grams", fixed=True
    )
    bucket: int = row(
        2_000_000, types.ANY_INTEGER, MODEL, "rows that the n-grams are hashed into", fixed=True
    )


class Options(Declared):
    keep_words: Collection[Key] = row(
        (), types.WORDS, VOCABULARY, "never cut these words, spelled as the pipeline does"
    )

    schedule: str | Callable[[float], float] = row(
        "linear", types.SCHEDULE, RUN, "how the learning rate falls", stored=True
    )
    warmup: float = row(
        0.0,
        real("SHARE", 0, 0.99),
        RUN,
        "the share of the run over which the rate rises from zero",
        stored=True,
    )
    label_sample: Mapping[Key, float] | None = row(
        None, types.CHANCES, RUN, "train on a tag's documents with this probability", stored=True
    )
    pairs: Any = row(
        None,
        types.PAIRS,
        RUN,
        "texts that belong together, or a table of them with the columns question and answer",
    )
    reread: bool = row(False, BOOLEAN, RUN, "read the corpus anew for each epoch", stored=True)
    progress: bool | None = row(None, BOOLEAN, RUN, "a bar on a terminal, and log lines elsewhere (on)")
    stall_timeout: float | None = row(
        120.0,
        optional(positive("SECONDS")),
        RUN,
        "fail when a worker makes no progress for so many seconds; None never fails",
        binds=False,
        stored=True,
    )

    pretrained: Any = row(
        None, types.ANY_SOURCE, START, "start the words from this model or vector file", needs=(TRAINS_WORDS,)
    )
    freeze: Freeze = row({}, types.FREEZE, START, "leave this table, or the pretrained words, as they start")

    validation: Any = row(
        None,
        types.VALIDATION,
        SCORING,
        "analogies, word pairs or held-out text; or last-items[@N][+repeats], held out for a hit rate",
    )
    validate_every: float | None = row(
        None,
        real("EPOCHS", 0.0001, 1_000_000),
        SCORING,
        "epochs between scores (1); may be a fraction",
        binds=True,
        requires=("validation",),
    )
    validation_duty: float | None = row(
        None,
        real("SHARE", 0, 1),
        SCORING,
        "the most of the time that scoring may take (0.1)",
        requires=("validation",),
    )
    patience: int | None = row(
        None,
        whole(1),
        SCORING,
        "stop after this many scores without gain, and keep the best model",
        binds=True,
        requires=("validation",),
    )
    tolerance: float | None = row(
        None, real("GAIN", 0), SCORING, "the least gain that counts (0)", binds=True, requires=("patience",)
    )
    device: str = row(
        "auto",
        types.DEVICE,
        SCORING,
        "where to score: auto, cpu, cuda[:N], mps or torch:cpu",
        needs=(_SCORES,),
    )

    checkpoint: PathLike | None = row(
        None, types.FOLDER, CHECKPOINTS, "keep the run's state here, also on Ctrl-C and SIGTERM"
    )
    checkpoint_every: float | None = row(
        None, positive("SECONDS"), CHECKPOINTS, "seconds between checkpoints (600)", requires=("checkpoint",)
    )
    resume: bool = row(
        False,
        BOOLEAN,
        CHECKPOINTS,
        "go on from the checkpoint, if there is one; another corpus or setting is refused",
        requires=("checkpoint",),
    )

    reproducible: bool = row(
        False, BOOLEAN, REPLICAS, "the same seed and replicas give the same bits", stored=True
    )
    replicas: int | None = row(
        None,
        whole(1, types.MOST_WORKERS),
        REPLICAS,
        "copies that train apart, in a reproducible run or on a cluster (one a worker)",
        stored=True,
        requires=("reproducible", "client"),
    )
    rounds: int | None = row(
        None,
        whole(1),
        REPLICAS,
        "merges of the replicas in each epoch (chosen for you)",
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
