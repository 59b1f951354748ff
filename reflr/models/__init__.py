"""Three seams that define a model: its Predictor, its Family and its Penalty."""

from reflr.models.binomial import Binomial
from reflr.models.conditional import Conditional
from reflr.models.family import Family, Softmax
from reflr.models.multinomial import Multinomial
from reflr.models.ordinal import Ordinal
from reflr.models.penalty import Penalty, PenaltyFactors
from reflr.models.predictor import Predictor

__all__ = [
    "Binomial",
    "Conditional",
    "Family",
    "Multinomial",
    "Ordinal",
    "Penalty",
    "PenaltyFactors",
    "Predictor",
    "Softmax",
]
