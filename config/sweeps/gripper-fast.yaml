# preset:=fast on the twin, beside the paper's SAC with as many updates.
env: gripper-twin
steps: 5000
eval_every: 500
eval_episodes: 5
methods:
  - {preset: fast}
  - {preset: paper, repetition: none, updates_per_step: 4}
seed: [100, 101, 102, 103, 104]
