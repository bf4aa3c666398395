"""tf.Variable or tf.Tensor? A tensor never changes; a variable points at one, and can move on."""

import numpy as np
import tensorflow as tf

import tensorshare

constant = tf.constant([1.0, 2.0])
np.asarray(constant)
constant.numpy()

variable = tf.Variable([1.0, 2.0])
snapshot = tf.convert_to_tensor(variable)
print("before assign_add:", tensorshare.compare(variable, snapshot).memory)
variable.assign_add([1.0, 1.0])
print("after assign_add: ", tensorshare.compare(variable, snapshot).memory)

with tf.GradientTape():
    tf.identity(variable)
    tf.stop_gradient(variable)
