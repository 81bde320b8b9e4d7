import os

# JAX reads these once, when it starts, and importing a peer starts it.
os.environ["JAX_ENABLE_X64"] = "1"
os.environ["JAX_NUM_CPU_DEVICES"] = str(os.cpu_count())
