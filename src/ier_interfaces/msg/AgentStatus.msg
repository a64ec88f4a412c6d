# What the agent is doing. Latched, and sent twice a second.

string run_dir
string state        # starting, training, evaluating, waiting or paused
string message      # Why it waits, or is paused.
string mode         # explore, policy or repeat
uint64 step
uint64 steps
uint32 repeats_left # After the last episode.
float64 record
