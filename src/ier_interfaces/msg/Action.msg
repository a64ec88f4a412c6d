# From a client to the Env. The client sends it again until a Step answers; it runs only once.

uint8 RESET=0    # Start an episode.
uint8 ACT=1      # Take a step.
uint8 HOLD=2     # Claim the Env, or keep it while idle.
uint8 RELEASE=3  # Let another client have it.

uint8 kind
uint64 client    # A random number that names the client.
uint64 episode   # How many resets this client has asked for.
uint64 step      # 0 for the reset, then 1, 2, ...
int64 seed -1    # For RESET; negative for none.
float32[] action # For ACT; each value from -1 to 1.
