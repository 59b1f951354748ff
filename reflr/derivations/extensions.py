"""More than two classes, and the lasso."""

from reflr.derivations.chain import derive

softmax_of_two = derive(
    "exp(a)/(exp(a) + exp(b))",
    ("= 1/(1 + exp(b - a))", "divide above and below by the numerator"),
    ("= sigma(a - b)", "the sigmoid of the difference"),
)

softmax_ignores_a_shift = derive(
    "exp(a + u)/(exp(a + u) + exp(b + u) + exp(d + u))",
    ("= exp(u)*exp(a)/(exp(u)*(exp(a) + exp(b) + exp(d)))", "every term has the same factor"),
    ("= exp(a)/(exp(a) + exp(b) + exp(d))", "which cancels"),
)

softmax_loss = derive(
    "-log(exp(a)/(exp(a) + exp(b) + exp(d)))",
    ("= log(exp(a) + exp(b) + exp(d)) - a", "the log of a fraction"),
)

softmax_residual = derive(
    "Derivative(log(exp(a) + exp(b) + exp(d)) - a, a)",
    ("= exp(a)/(exp(a) + exp(b) + exp(d)) - 1", "its own class: the probability, less 1"),
)

softmax_residual_of_another = derive(
    "Derivative(log(exp(a) + exp(b) + exp(d)) - a, b)",
    ("= exp(b)/(exp(a) + exp(b) + exp(d))", "another class: the probability, less 0"),
)

ridge_centres = derive(
    "(a + u)**2 + (b + u)**2 + (d + u)**2",
    ("= a**2 + b**2 + d**2 + 2*u*(a + b + d) + 3*u**2", "multiply out"),
    (">= a**2 + b**2 + d**2", "the middle term is 0"),
    d="-a - b",
)

leaving_zero_upwards = derive(
    "Derivative(g*t + H*t**2/2 + alpha*t, t)",
    ("= g + alpha + H*t", "the weight is t, and so is its size"),
    (">= g + alpha", "the slope on leaving"),
)

leaving_zero_downwards = derive(
    "Derivative(-g*t + H*t**2/2 + alpha*t, t)",
    ("= -g + alpha + H*t", "the weight is -t, but its size is t again"),
    (">= -g + alpha", "the slope on leaving"),
)

shrinking = derive(
    "Derivative((w - v)**2/2 + t*w, w)",
    ("= w - (v - t)", "this is 0 at v - t"),
)
