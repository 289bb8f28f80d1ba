# One point of the sweep: gradient descent with momentum on x * x / 2. The container's index chooses the parameters.
BEGIN {
  point = ENVIRON["HEDDLE_INDEX"]
  rate = 0.09 * (point % 25 + 1)
  momentum = 0.05 * int(point / 25)

  x = 1
  for (step = 0; step < 200; step++) {
    velocity = momentum * velocity - rate * x
    x += velocity
  }

  if (x * x > 1) {
    printf "rate %.2f momentum %.2f diverged\n", rate, momentum
    exit 3
  }
  printf "rate %.2f momentum %.2f loss %.3g\n", rate, momentum, x * x / 2
}
