# The paper's sweep of RN: eight tasks, two learners, ten seeds, 1M steps. It makes 1,280 runs.
env:
  - Ant-v4
  - HalfCheetah-v4
  - Hopper-v4
  - Humanoid-v4
  - cartpole-swingup
  - cheetah-run
  - finger-turn_hard
  - walker-walk
algorithm: [sac, td3]
rn: [0, 1, 2, 3, 4, 5, 6, 7]
seed: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109]
