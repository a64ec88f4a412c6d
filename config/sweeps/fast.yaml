# preset:=fast on the paper's eight tasks.
preset: fast
env: [Ant-v4, HalfCheetah-v4, Hopper-v4, Humanoid-v4,
      cartpole-swingup, cheetah-run, finger-turn_hard, walker-walk]
steps: 1e5
eval_every: 25000
seed: [100, 101, 102]
