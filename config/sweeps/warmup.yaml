# TD3 on HalfCheetah-v4 with the 10,000 random steps of TD3's own paper, where IER's has 1,000.
env: HalfCheetah-v4
algorithm: td3
repetition: none
warmup_steps: 10000
seed: [100, 101, 102]
steps: 50000
