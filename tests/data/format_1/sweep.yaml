env: Pendulum-v1
max_episode_steps: 10
repetition: [none, ier]
seed: 1
steps: 120
warmup_steps: 40
hidden_sizes: [[8]]
batch_size: 8
eval_every: 60
eval_episodes: 2
