"""What random traffic costs in clicks, and what it buys: offline estimates that can be trusted."""
