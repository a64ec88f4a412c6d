# The Env's response to the Action with the same client, episode and step.

uint8 OK=0
uint8 WAITING=1  # Not done yet, for the reason in `text`: the client goes on waiting.
uint8 FAULT=2    # The equipment or an operator aborted the step: reset to go on.
uint8 REFUSED=3  # Another client holds the Env.
uint8 ERROR=4    # The action was malformed, or the Env failed.
uint8 INVALID=5  # The Env returned something that its API or its spaces do not allow.
uint8 PAUSED=6   # As WAITING, but it lasts until an operator acts.

uint8 status
uint64 client
uint64 episode
uint64 step
float32[] observation
float64 reward
bool terminated  # The task ended, so nothing follows this state.
bool truncated   # The time limit was reached.
string text      # With OK, what the agent records of the step's info, as JSON; else the reason.
