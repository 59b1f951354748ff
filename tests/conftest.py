from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.filter_too_much],
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=1000)
settings.register_profile(
    "mutation",
    settings.get_profile("seeded"),
    phases=[Phase.explicit, Phase.generate],
    max_examples=15,
)
settings.load_profile("seeded")
