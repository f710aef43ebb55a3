// Package stats summarises rewards. The task is the unit throughout: samples of
// one task are averaged first, because they are not independent.
package stats

import (
	"math"
	"slices"
)

// Task is the rewards of one task's samples, of which there is at least one.
type Task struct {
	Rewards []float64
	// Cluster is shared by tasks that tend to pass or fail together. Empty, the task stands alone.
	Cluster string
}

// Estimate is a mean over tasks, with its uncertainty.
type Estimate struct {
	Mean float64
	// StdErr and the 95% interval are NaN for fewer than two clusters.
	StdErr, Low, High float64
	Clusters          int
}

// Mean estimates the mean reward of at least one task.
//
// For rewards from 0 to 1 the interval is Wilson's, on as many independent trials as
// would give the same variance. So it stays within those bounds, and does not shrink
// to nothing when every task passes. For other rewards it is Student's.
func Mean(tasks []Task) Estimate {
	samples, bounded := 0.0, true
	means := make([]float64, len(tasks))
	for i, task := range tasks {
		means[i], samples = average(task.Rewards), samples+float64(len(task.Rewards))
		bounded = bounded && withinUnit(task.Rewards)
	}
	e := estimate(means, func(i int) string { return tasks[i].Cluster })
	if e.Clusters < 2 {
		return e
	}
	n := float64(e.Clusters)
	t := student975(n - 1)
	if !bounded {
		e.Low, e.High = e.Mean-t*e.StdErr, e.Mean+t*e.StdErr
		return e
	}
	trials := n
	if e.StdErr > 1e-12 {
		trials = max(n, min(samples, e.Mean*(1-e.Mean)/(e.StdErr*e.StdErr)*(z975/t)*(z975/t)))
	}
	e.Low, e.High = wilson(e.Mean, trials)
	return e
}

// estimate returns the mean of values and its clustered error, with no interval.
// With a cluster for each value, that is the usual deviation over the root of their number.
func estimate(values []float64, cluster func(int) string) Estimate {
	e := Estimate{Mean: average(values), StdErr: math.NaN(), Low: math.NaN(), High: math.NaN()}
	sums, places := make([]float64, 0, len(values)), map[string]int{}
	for i, value := range values {
		at, known := places[cluster(i)]
		if !known {
			if at, sums = len(sums), append(sums, 0); cluster(i) != "" {
				places[cluster(i)] = at
			}
		}
		sums[at] += value - e.Mean
	}
	if e.Clusters = len(sums); e.Clusters < 2 {
		return e
	}
	g, squares := float64(len(sums)), 0.0
	for _, sum := range sums {
		squares += sum * sum
	}
	e.StdErr = math.Sqrt(g/(g-1)*squares) / float64(len(values))
	return e
}

func withinUnit(rewards []float64) bool { return slices.Min(rewards) >= 0 && slices.Max(rewards) <= 1 }

func average(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// Quantiles of the normal distribution.
const z975, z80 = 1.959963984540054, 0.8416212335729143

func wilson(p, n float64) (low, high float64) {
	k := z975 * z975 / n
	centre, half := (p+k/2)/(1+k), z975*math.Sqrt(p*(1-p)/n+k/(4*n))/(1+k)
	return min(p, max(0, centre-half)), max(p, min(1, centre+half))
}

// student975 is the 97.5% quantile of Student's t: by table, then by its expansion in 1/df.
func student975(df float64) float64 {
	if small := []float64{12.706, 4.303, 3.182, 2.776, 2.571}; int(df) <= len(small) {
		return small[int(df)-1]
	}
	z2 := z975 * z975
	return z975 * (1 + (z2+1)/(4*df) + (5*z2*z2+16*z2+3)/(96*df*df) + (3*z2*z2*z2+19*z2*z2+17*z2-15)/(384*df*df*df))
}

// PassAll returns pass^k: the chance that k samples, drawn from n of which c pass,
// all pass. It needs k <= n.
func PassAll(n, c, k int) float64 {
	chance := 1.0
	for i := range k {
		chance *= float64(max(c-i, 0)) / float64(n-i)
	}
	return chance
}

// PassAt returns pass@k: the chance that at least one of them passes.
func PassAt(n, c, k int) float64 {
	if k == 1 { // the same, without the rounding of 1 - x
		return PassAll(n, c, 1)
	}
	return 1 - PassAll(n, n-c, k)
}
