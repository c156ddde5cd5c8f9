"""Gets a model's verdict on each rule, and stores it."""
