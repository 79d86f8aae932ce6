"""Messages that several of the ROS tests send."""

from geometry_msgs.msg import Twist


def twist(vx, vy, wz):
    message = Twist()
    message.linear.x, message.linear.y, message.angular.z = vx, vy, wz
    return message
