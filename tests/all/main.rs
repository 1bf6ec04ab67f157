//! The integration tests, as one binary so that they link once.

mod assembly;
mod bracket;
mod cases;
mod common;
mod convergence;
mod corpus;
mod factor;
mod floating;
mod flow;
mod forms;
mod gmsh;
mod layers;
mod matrices;
mod mesh;
mod mesh_matrix;
mod meshes;
mod mixed;
mod multigrid;
mod poisson;
mod problems;
mod selector;
mod solvers;
mod triplets;
mod verify;
mod vtu;
