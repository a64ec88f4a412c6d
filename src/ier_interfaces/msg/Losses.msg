# The learner's latest metrics; NaN where the algorithm has none.

uint64 step
float64 critic_loss
float64 actor_loss
float64 q_value
float64 temperature
float64 entropy
float64 sil_loss
float64 sil_positive  # The fraction of self-imitation's batch with a positive advantage.

string[] other_names  # The metrics of an outside learner that have no field above.
float64[] other_values
