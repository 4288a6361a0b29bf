"""Jobs, the schedule, the run and its engines. Only `windows/` knows how any model learns."""
