# Does repetition help small networks on the gripper's twin? About five minutes on two cores.
env: gripper-twin
repetition: [none, ier]
seed: [1, 2, 3, 4, 5]
steps: 8000
hidden_sizes: [64, 64]
batch_size: 64
learning_rate: 1e-3
