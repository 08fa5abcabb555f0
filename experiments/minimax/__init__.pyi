from .files import load_estimator as load_estimator
from .files import save_estimator as save_estimator
from .plots import plot_prior as plot_prior
from .plots import plot_risk_rays as plot_risk_rays
from .plots import plot_risk_slice as plot_risk_slice
from .sections import minimax_sections as minimax_sections
