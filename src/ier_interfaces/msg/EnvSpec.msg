# What a client must know of an Env. Latched.

float32[] observation_low
float32[] observation_high
uint32 action_size
string metadata  # JSON; see docs/client.md.
