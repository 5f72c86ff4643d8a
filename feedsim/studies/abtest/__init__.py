"""`feedsim abtest`: what each design of an A/B test would report, beside the true effect."""
