"""What a prepared launch costs, by the lines of its source. It knows neither snapshots nor wording."""
