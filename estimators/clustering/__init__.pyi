from .classical import unknown_distribution_success as unknown_distribution_success
from .kinds import sizes_to_guess as sizes_to_guess
from .source import all_clusterings as all_clusterings
from .source import mean_states as mean_states
