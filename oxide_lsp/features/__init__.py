"""What a front end may ask of a snapshot: hovers, lenses, runs, checks and fixes. None of it knows LSP."""
