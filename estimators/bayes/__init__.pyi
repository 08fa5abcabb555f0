from .joint import BayesPredictor as BayesPredictor
from .joint import holevo_information as holevo_information
from .joint import measured_information as measured_information
from .joint import predictive_risk as predictive_risk
from .prior import bures_prior as bures_prior
from .prior import hilbert_schmidt_prior as hilbert_schmidt_prior
from .risk import QubitStrategy as QubitStrategy
