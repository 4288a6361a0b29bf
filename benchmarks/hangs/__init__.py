"""The hang harness: trainings with seeded faults, each in a process of its own under a deadline."""
