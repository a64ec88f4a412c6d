# The paper's main study: eight tasks, six methods, five seeds, 1M steps. RN is from its Table 1.
tasks:
  - {env: Ant-v4, rn: 1}
  - {env: HalfCheetah-v4, rn: 4}
  - {env: Hopper-v4, rn: 2}
  - {env: Humanoid-v4, rn: 3}
  - {env: cartpole-swingup, rn: 2}
  - {env: cheetah-run, rn: 3}
  - {env: finger-turn_hard, rn: 5}
  - {env: walker-walk, rn: 5}
algorithm: [sac, td3]
methods:
  - {repetition: none}
  - {repetition: none, sil: true}
  - {repetition: ier}
seed: [100, 101, 102, 103, 104]
