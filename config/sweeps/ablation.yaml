# preset:=fast without each of six parts, on two of the cheapest tasks.
preset: fast
steps: 12000
eval_every: 2000
eval_episodes: 2
runs:
  - {env: cheetah-run, action_repeat: [4, 1]}
  - {env: HalfCheetah-v4}
  - {env: [cheetah-run, HalfCheetah-v4], normalise: false}
  - {env: [cheetah-run, HalfCheetah-v4], layer_norm: false}
  - {env: [cheetah-run, HalfCheetah-v4], return_steps: 1}
  - {env: [cheetah-run, HalfCheetah-v4], recency: 0}
  - {env: [cheetah-run, HalfCheetah-v4], pessimism: 1}
seed: [100, 101, 102]
