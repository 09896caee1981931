// The benchmarks' loops in C, for Enzyme.
extern "C" {
double exp(double), log(double), tanh(double), sqrt(double), sin(double), cos(double), fmax(double, double);
void __enzyme_autodiff(void *, ...);
extern int enzyme_const, enzyme_dup;
typedef long I;
typedef double D;
#define FOR(i, a, b) for (I i = a; i < b; i++)
#define API __attribute__((used))
#define C enzyme_const,
#define U enzyme_dup,
static inline D sumsq(I n, const D *v) {
    D s = 0;
    FOR (i, 0, n)
        s += v[i] * v[i];
    return s;
}
static inline D lse(I n, const D *v) {
    D t = v[0], s = 0;
    FOR (i, 0, n)
        t = fmax(t, v[i]);
    FOR (i, 0, n)
        s += exp(v[i] - t);
    return t + log(s);
}
static inline D slf(D x) { return 1 / (1 + exp(-x)); }
// Every entry takes the sizes, the arrays (the scalars last, in one array) and their shadows.
static D logsumexp(I n, const D *x) { return lse(n, x); }
API D p_logsumexp(I *s, D **a) { return logsumexp(s[0], a[0]); }
API void g_logsumexp(I *s, D **a, D **g) { __enzyme_autodiff((void *)logsumexp, C s[0], U a[0], g[0]); }

static D gmm(I d, I k, I n, const D *w, const D *mu, const D *f, const D *x, const D *par) {
    D diag[k * d], ld[k], sh[k], cen[d], pr[d];
    I T = d * (d + 1) / 2;
    D gamma = par[0], m = par[1];
    FOR (c, 0, k) {
        D s = 0;
        FOR (i, 0, d) {
            D q = f[c * T + i];
            diag[c * d + i] = exp(q);
            s += q;
        }
        ld[c] = s;
    }
    D fit = 0, pen = 0;
    FOR (p, 0, n) {
        FOR (c, 0, k) {
            FOR (i, 0, d) {
                D t = x[p * d + i] - mu[c * d + i];
                cen[i] = t;
                pr[i] = diag[c * d + i] * t;
            }
            FOR (i, 0, d) {
                D t = cen[i];
                I o = (i + 1) * d - (i + 1) * (i + 2) / 2;
                FOR (j, i + 1, d)
                    pr[j] += f[c * T + o + j] * t;
            }
            sh[c] = w[c] + ld[c] - 0.5 * sumsq(d, pr);
        }
        fit += lse(k, sh);
    }
    FOR (c, 0, k)
        pen += 0.5 * gamma * gamma * (sumsq(d, diag + c * d) + sumsq(T - d, f + c * T + d)) - m * ld[c];
    return fit - n * lse(k, w) - pen;
}
API D p_gmm(I *s, D **a) { return gmm(s[0], s[1], s[2], a[0], a[1], a[2], a[3], a[4]); }
API void g_gmm(I *s, D **a, D **g) {
    __enzyme_autodiff((void *)gmm, C s[0], C s[1], C s[2], U a[0], g[0], U a[1], g[1], U a[2], g[2], U a[3], g[3],
                      U a[4], g[4]);
}

static D lstm(I L, I T, I W, const D *gates, const D *ends, const D *init, const D *seq) {
    D st[2 * L * W], sig[W], total = 0;
    FOR (i, 0, 2 * L * W)
        st[i] = init[i];
    FOR (t, 0, T) {
        FOR (i, 0, W)
            sig[i] = seq[t * W + i] * ends[i];
        FOR (l, 0, L)
            FOR (i, 0, W) {
                D *h = st + 2 * l * W, *c = h + W, in = sig[i], hi = h[i];
                const D *G = gates + 8 * l * W + i;
                D m = c[i] * slf(G[0] * in + G[4 * W]) + slf(G[W] * hi + G[5 * W]) * tanh(G[3 * W] * hi + G[7 * W]);
                D o = slf(G[2 * W] * in + G[6 * W]) * tanh(m);
                c[i] = m;
                h[i] = o;
                sig[i] = o;
            }
        D s = 0, u = 0;
        FOR (i, 0, W) {
            D z = sig[i] * ends[W + i] + ends[2 * W + i];
            sig[i] = z;
            s += exp(z);
        }
        s = log(s + 2);
        FOR (i, 0, W)
            u += seq[(t + 1) * W + i] * (s - sig[i]);
        total += u;
    }
    return total / (T * W);
}
API D p_lstm(I *s, D **a) { return lstm(s[0], s[1], s[2], a[0], a[1], a[2], a[3]); }
API void g_lstm(I *s, D **a, D **g) {
    __enzyme_autodiff((void *)lstm, C s[0], C s[1], C s[2], U a[0], g[0], U a[1], g[1], U a[2], g[2], U a[3], g[3]);
}

static D bundle(I n, const D *cams, const D *pts, const D *ws, const D *ft, const I *pairs) {
    D total = 0;
    FOR (i, 0, n) {
        const D *c = cams + 11 * pairs[2 * i], *p = pts + 3 * pairs[2 * i + 1];
        D x = p[0] - c[3], y = p[1] - c[4], z = p[2] - c[5], q = c[0] * c[0] + c[1] * c[1] + c[2] * c[2], X, Y, Z,
          w = ws[i];
        if (q != 0) {
            D t = sqrt(q), co = cos(t), si = sin(t), r = 1 / t, a = c[0] * r, b = c[1] * r, e = c[2] * r,
              al = (a * x + b * y + e * z) * (1 - co);
            X = x * co + (b * z - e * y) * si + a * al;
            Y = y * co + (e * x - a * z) * si + b * al;
            Z = z * co + (a * y - b * x) * si + e * al;
        } else {
            X = x + c[1] * z - c[2] * y;
            Y = y + c[2] * x - c[0] * z;
            Z = z + c[0] * y - c[1] * x;
        }
        D u = X / Z, v = Y / Z, r = u * u + v * v, zoom = c[6] * (1 + c[9] * r + c[10] * r * r);
        D m0 = w * (u * zoom + c[7] - ft[2 * i]), m1 = w * (v * zoom + c[8] - ft[2 * i + 1]);
        total += m0 * m0 + m1 * m1 + (1 - w * w) * (1 - w * w);
    }
    return total;
}
API D p_bundle(I *s, D **a) { return bundle(s[0], a[0], a[1], a[2], a[3], (I *)a[4]); }
API void g_bundle(I *s, D **a, D **g) {
    __enzyme_autodiff((void *)bundle, C s[0], U a[0], g[0], U a[1], g[1], U a[2], g[2], U a[3], g[3], C a[4]);
}

static D brusselator(I n, I steps, const D *u0, const D *v0, const D *par) {
    I N = n * n;
    D u[N], v[N], nu[N], nv[N], A = par[0], B = par[1], df = par[2], dt = par[3];
    FOR (i, 0, N)
        u[i] = u0[i];
    FOR (i, 0, N)
        v[i] = v0[i];
    FOR (t, 0, steps) {
        FOR (i, 0, n)
            FOR (j, 0, n) {
                I no = (i ? i : n) - 1, so = i + 1 == n ? 0 : i + 1, we = (j ? j : n) - 1, ea = j + 1 == n ? 0 : j + 1;
                D x = u[i * n + j], y = v[i * n + j], r = x * x * y - A * x;
                D sx = (u[no * n + j] + u[so * n + j]) + (u[i * n + we] + u[i * n + ea]) - 4 * x;
                D sy = (v[no * n + j] + v[so * n + j]) + (v[i * n + we] + v[i * n + ea]) - 4 * y;
                nu[i * n + j] = x + dt * (df * sx + r + (B - x));
                nv[i * n + j] = y + dt * (df * sy - r);
            }
        FOR (i, 0, N)
            u[i] = nu[i];
        FOR (i, 0, N)
            v[i] = nv[i];
    }
    return sumsq(N, u);
}
API D p_brusselator(I *s, D **a) { return brusselator(s[0], s[1], a[0], a[1], a[2]); }
API void g_brusselator(I *s, D **a, D **g) {
    __enzyme_autodiff((void *)brusselator, C s[0], C s[1], U a[0], g[0], U a[1], g[1], U a[2], g[2]);
}

static D predators(I steps, const D *obs, const D *par) {
    D a = par[0], b = par[1], c = par[2], e = par[3], dt = par[4], x = 2, y = 1, loss = 0;
#define RATE(k, X, Y) D k##x = (X) * (a - b * (Y)), k##y = (Y) * (e * (X) - c);
    FOR (t, 0, steps) {
        RATE(k1, x, y)
        RATE(k2, x + 0.5 * dt * k1x, y + 0.5 * dt * k1y)
        RATE(k3, x + 0.5 * dt * k2x, y + 0.5 * dt * k2y)
        RATE(k4, x + dt * k3x, y + dt * k3y)
        x += dt / 6 * (k1x + k4x + 2 * (k2x + k3x));
        y += dt / 6 * (k1y + k4y + 2 * (k2y + k3y));
        loss += (x - obs[t]) * (x - obs[t]);
    }
    return loss;
}
API D p_predators(I *s, D **a) { return predators(s[0], a[0], a[1]); }
API void g_predators(I *s, D **a, D **g) { __enzyme_autodiff((void *)predators, C s[0], U a[0], g[0], U a[1], g[1]); }

static D dense(I n, I d, const D *x, const D *w) {
    D pr[d], total = 0;
    FOR (p, 0, n) {
        FOR (j, 0, d)
            pr[j] = 0;
        FOR (i, 0, d) {
            D s = x[p * d + i];
            FOR (j, 0, d)
                pr[j] += s * w[i * d + j];
        }
        D s = 0;
        FOR (j, 0, d) {
            D t = tanh(pr[j]);
            s += t * t;
        }
        total += s;
    }
    return total;
}
API D p_dense(I *s, D **a) { return dense(s[0], s[1], a[0], a[1]); }
API void g_dense(I *s, D **a, D **g) { __enzyme_autodiff((void *)dense, C s[0], C s[1], U a[0], g[0], U a[1], g[1]); }

static D molecules(I n, const D *p, const D *par) {
    D total = 0;
    FOR (i, 0, n) {
        FOR (j, 0, i) {
            D x = p[3 * i] - p[3 * j], y = p[3 * i + 1] - p[3 * j + 1], z = p[3 * i + 2] - p[3 * j + 2];
            D distance = x * x + y * y + z * z, sixth = 1 / (distance * distance * distance);
            if (distance < 36) total += par[0] * (sixth * sixth - sixth);
        }
    }
    return total;
}
API void g_molecules(I *s, D **a, D **g) { __enzyme_autodiff((void *)molecules, C s[0], U a[0], g[0], U a[1], g[1]); }

static D markov(I k, I steps, const D *transitions, const D *emissions, const I *symbols) {
    D belief[k], following[k], likelihood = 0;
    FOR (i, 0, k)
        belief[i] = 1.0 / k;
    FOR (t, 0, steps) {
        D total = 0;
        FOR (j, 0, k) {
            D arriving = 0;
            FOR (i, 0, k)
                arriving += belief[i] * transitions[j * k + i];
            total += following[j] = arriving * emissions[symbols[t] * k + j];
        }
        FOR (j, 0, k)
            belief[j] = following[j] / total;
        likelihood += log(total);
    }
    return likelihood;
}
API void g_markov(I *s, D **a, D **g) {
    __enzyme_autodiff((void *)markov, C s[0], C s[1], U a[0], g[0], U a[1], g[1], C a[2]);
}
}
