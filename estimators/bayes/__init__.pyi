from .ball_priors import bures_prior as bures_prior
from .ball_priors import hilbert_schmidt_prior as hilbert_schmidt_prior
from .joint import BayesPredictor as BayesPredictor
from .joint import holevo_information as holevo_information
from .joint import measured_information as measured_information
from .joint import predictive_risk as predictive_risk
from .risk import QubitStrategy as QubitStrategy
