"""Jobs, the schedule, workers, the watchdog, rounds, history and checkpoints."""
