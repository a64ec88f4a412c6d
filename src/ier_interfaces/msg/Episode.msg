# One finished training episode: a row of episodes.csv.

uint64 step
uint64 episode
string mode            # explore, policy or repeat
uint64 length
float64 episode_return
float64 record         # The best return after this episode.
float64 seconds
uint32 repeats_left
bool fault
uint64 repeated        # Steps that took a stored action.
float64 stored_return  # The return of those actions when they were stored; 0 outside a repeat.
