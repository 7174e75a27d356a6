//! Inputs that tests make: damaged texts and files by [`fuzz`], and exports of ODI by [`odi_export`].

mod fuzz;
mod odi;

pub use fuzz::fuzz;
pub use odi::odi_export;
