use cuda_device::{ConstantMemory, DisjointSlice, DynamicSharedArray, constant, cuda_module, kernel, thread};

#[derive(Clone, Copy)]
pub struct Particle {
    pub alive: bool,
    pub position: [f32; 2],
    pub mass: f64,
}

#[derive(Clone, Copy)]
pub enum Wall {
    Open,
    Bounce(f32),
}

#[derive(Clone, Copy)]
pub struct World {
    pub wind: (f32, f32),
    pub wall: Wall,
    pub heaviest: Option<f64>,
}

#[cuda_module]
mod kernels {
    use super::*;

    #[constant]
    static GRAVITY: ConstantMemory<f32> = ConstantMemory::UNINIT;

    #[kernel]
    pub fn advance(world: World, mut particles: DisjointSlice<Particle>) {
        if let Some((particle, _)) = particles.get_mut_indexed() {
            particle.position[0] += world.wind.0;
            particle.position[1] += world.wind.1 - GRAVITY.get();
            if let Wall::Bounce(share) = world.wall {
                particle.position[0] *= -share;
            }
            particle.alive = world.heaviest.is_none_or(|heaviest| particle.mass <= heaviest);
        }
    }

    /// With no barrier it races, with too much distance it overruns, and with a large input it overflows.
    #[kernel]
    pub fn neighbour_exp(syncs: bool, distance: u32, input: &[f32], mut out: DisjointSlice<f32>) {
        let tile: *mut f32 = DynamicSharedArray::<f32>::get();
        let own = thread::threadIdx_x() as usize;
        unsafe { *tile.add(own) = input[own].exp() };
        if syncs {
            thread::sync_threads();
        }
        if let Some((cell, _)) = out.get_mut_indexed() {
            *cell = unsafe { *tile.add(own ^ distance as usize) };
        }
    }

    #[kernel]
    pub fn repeat<T: Copy, const TIMES: usize>(input: &[T], mut out: DisjointSlice<T>) {
        if let Some((cell, index)) = out.get_mut_indexed() {
            *cell = input[index.get() / TIMES];
        }
    }
}
