from benchmarks.measure import main
from benchmarks.training.calls import calls, first_run
from benchmarks.training.cluster import bins, ceiling, cluster
from benchmarks.training.effort import effort
from benchmarks.training.quality import quality, variations
from benchmarks.training.speed import chart, full_size, throughput
from benchmarks.training.subwords import subwords
from benchmarks.training.threads import threads

main(
    quality,
    subwords,
    effort,
    variations,
    throughput,
    chart,
    threads,
    calls,
    first_run,
    cluster,
    ceiling,
    bins,
    full_size,
)
