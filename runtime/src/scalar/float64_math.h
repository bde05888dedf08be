// Elementary functions in float64, from basic arithmetic alone, so that every device agrees. They
// also serve the float32 functions that are too rare for a vector kernel.
#pragma once

namespace edgeflow::float64 {

double exp(double x);
double log(double x);
// Accurate for |x| below 2^50; beyond that, where neighbouring numbers are a quarter apart, it is
// only some value in [-1, 1].
double sin(double x);
double cos(double x);
double atan(double x);
double erf(double x);
double expm1(double x);
double softplus(double x);
double tanh(double x);
double sigmoid(double x);
// With C's results for zeros, infinities and negative bases.
double power(double x, double y);

}  // namespace edgeflow::float64
