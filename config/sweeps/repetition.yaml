# Whether repetition helps preset:=fast. Report it with floor:=random.
preset: fast
runs:
  - {env: gripper-twin, steps: 2000, eval_every: 250, eval_episodes: 3,
     repetition: [none, ier, adaptive]}
  - {env: gripper-twin, steps: 2000, eval_every: 250, eval_episodes: 3, rn: [1, 2, 4, 5, 6, 7]}
  - {env: Hopper-v4, steps: 30000, eval_every: 3000, eval_episodes: 3,
     repetition: [none, ier, adaptive]}
  - {env: [HalfCheetah-v4, walker-walk], max_episode_steps: 200, steps: 20000, eval_every: 2000,
     eval_episodes: 5, repetition: [none, ier, adaptive]}
seed: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]
