"""The feedback-loop model of Chaney, Stewart and Engelhardt."""
