"""Running other programs: to an end, in a sandbox, and without the user's keys."""
