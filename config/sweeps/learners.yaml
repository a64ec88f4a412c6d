# A check of both learners against published returns, with and without IER at RN 3.
tasks:
  - {env: cheetah-run, algorithm: sac}
  - {env: HalfCheetah-v4, algorithm: td3}
repetition: [none, ier]
seed: [100, 101, 102]
steps: 100000
