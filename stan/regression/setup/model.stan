vector[p + 1] scales = local_scales(w, gate, of_group(hyper, 1), constants, plan,
                                    positive_infinity());
vector[p] u = part(scales, 1, p);
target += scales[p + 1]
          + along_tangent(u, gaussian_marginal(ticks(u), design, gram, response, noise));
